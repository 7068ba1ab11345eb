# Every file here is invented: no real export was copied, and the companies are made up.
# The answers are model-labelled, fixed without running or reading the loader; the sums were checked by script.
- name: "Russia, 1C account card with opening balance, turnover and closing balance"
  file: kartochka_51.csv
  encoding: cp1251
  crlf: true
  text: |
    ООО «Лазурная Верфь»;;;;
    Карточка счета 51 за Март 2031 г.;;;;
    ;;;;
    Дата;Номер;Контрагент;Дебет;Кредит
    Сальдо на начало;;;120 000,00;
    03.03.2031;000125;ООО «Северный Ветряк»;245 000,00;
    07.03.2031;000126;АО «Кедровый Луч»;;58 400,00
    14.03.2031;000127;ООО «Тихая Гавань Плюс»;98 250,50;
    21.03.2031;000128;Комиссия банка;;1 200,00
    28.03.2031;000129;ООО «Северный Ветряк»;18 500,00;
    Обороты за период;;;361 750,50;59 600,00
    Сальдо на конец;;;422 150,50;
  rows: 5
  sum: "361750.50"
  has: ["ООО «Северный Ветряк»", "2031-03-14", "000127"]

- name: "Ukraine, bank statement with title block, total and generation stamp"
  file: vypyska.csv
  encoding: cp1251
  crlf: true
  text: |
    Виписка за рахунком ТОВ "Ґрунтовий Обрій"
    Період: 01.04.2031 - 30.04.2031

    Дата операції;ЄДРПОУ;Призначення платежу;Сума;Валюта
    02.04.2031;00481516;Оплата за насіння, рах. 17;42 300,00;UAH
    09.04.2031;39000214;Оренда приміщення;-15 000,00;UAH
    15.04.2031;00730092;Електроенергія за березень;-3 870,65;UAH
    22.04.2031;41000877;Повернення авансу;2 750,00;UAH
    30.04.2031;09000031;Комісія за обслуговування;-250,00;UAH
    Разом за період;;;25 929,35;

    Сформовано 01.05.2031 о 08:12, система Клієнт-Банк
  rows: 5
  sum: "25929.35"
  has: ["Оренда приміщення", "2031-04-15", "00481516"]

- name: "Poland, bank history with hash-marked headers, currency in cells and a disclaimer"
  file: historia_operacji.csv
  encoding: cp1250
  crlf: true
  text: |
    Bank Żurawi S.A. Bankowość Elektroniczna;
    #Za okres:;
    01.05.2031;31.05.2031;

    #Saldo początkowe;10 000,00 PLN;

    #Data operacji;#Opis operacji;#Kontrahent;#Kwota;#Saldo po operacji;
    2031-05-05;"Faktura 14/05";"Łąka Miętowa Sp. z o.o.";6 150,00 PLN;16 150,00 PLN;
    2031-05-12;"Czynsz; maj";"Kamienica Pod Źródłem";-2 400,00 PLN;13 750,00 PLN;
    2031-05-19;"Zakup paliwa";"Stacja Świetlik";-318,19 PLN;13 431,81 PLN;
    2031-05-26;"Zwrot kaucji";"Magazyny Północ";785,00 PLN;14 216,81 PLN;
    2031-05-30;"Opłata za prowadzenie rachunku";"";-25,00 PLN;14 191,81 PLN;

    ;;;#Saldo końcowe;14 191,81 PLN;

    Niniejszy dokument sporządzono elektronicznie, nie wymaga podpisu, ani stempla.
  rows: 5
  sum: "4191.81"
  has: ["Opłata za prowadzenie rachunku", "2031-05-19"]

- name: "Czechia, bank movements with payment symbols, short rows and a correct row count"
  file: pohyby.csv
  encoding: cp1250
  crlf: true
  text: |
    Datum;Částka;Měna;KS;VS;Zpráva pro příjemce;Poznámka
    2.6.2031;36300,00;CZK;0308;20310051;Úhrada faktury;Dřevěný Měsíc s.r.o.
    9.6.2031;-18500,00;CZK;0558;77001;Nájemné červen
    16.6.2031;-1294,50;CZK;0308;4410982;Telefon a internet
    23.6.2031;1000,00;CZK;0008;20310058;Záloha;Říční Lucerna a.s.
    30.6.2031;-149,00;CZK;0898

    Počet položek: 5
  rows: 5
  sum: "17356.50"
  has: ["Nájemné červen", "2031-06-16", "0308"]

- name: "Hungary, account history with year-first dotted dates and a total, UTF-16 with BOM"
  file: szamlatortenet.txt
  encoding: utf-16
  crlf: true
  text: "Számlatörténet - Őszi Fűzfa Kft.\n\
    \n\
    Könyvelés dátuma\tBizonylat\tKözlemény\tÖsszeg\tDevizanem\n\
    2031.07.01.\t000451\tVevői befizetés\t1 270 000\tHUF\n\
    2031.07.08.\t000452\tIrodabérlet, július\t-385 000\tHUF\n\
    2031.07.14.\t000453\tÜzemanyag\t-42 640\tHUF\n\
    2031.07.21.\t000454\tKönyvelési díj\t-133 350\tHUF\n\
    2031.07.31.\t000455\tSzámlavezetési díj\t-6 900\tHUF\n\
    Összesen:\t\t\t702 110\tHUF\n"
  rows: 5
  sum: "702110"
  has: ["Irodabérlet, július", "2031-07-14", "000452"]

- name: "Greece, bank movements with trailing minus, balances and a page mark"
  file: kiniseis.csv
  encoding: cp1253
  crlf: true
  text: |
    Κινήσεις Λογαριασμού;;;;
    Επωνυμία: Γαλάζιος Ελαιώνας Α.Ε.;;;;
    Ημερομηνία;Κατάστημα;Αιτιολογία;Ποσό;Υπόλοιπο
    ;;Προηγούμενο υπόλοιπο;;5.000,00
    03/02/2031;0142;Είσπραξη τιμολογίου;2.480,00;7.480,00
    10/02/2031;0142;Ενοίκιο γραφείου;950,00-;6.530,00
    17/02/2031;0099;Λογαριασμός ρεύματος;212,30-;6.317,70
    24/02/2031;0142;Κατάθεση μετρητών;300,00;6.617,70
    28/02/2031;0099;Προμήθεια τράπεζας;3,00-;6.614,70
    ;;Νέο υπόλοιπο;;6.614,70
    Σελίδα 1 από 1
  rows: 5
  sum: "1614.70"
  has: ["Ενοίκιο γραφείου", "2031-02-17", "0142"]

- name: "Turkey, bank movements as an HTML table named .xls"
  file: hesap_hareketleri.xls
  encoding: cp1254
  crlf: true
  text: |
    <html><head><meta http-equiv="Content-Type" content="text/html; charset=windows-1254"></head><body>
    <table border="1">
    <tr><td colspan="4"><b>Hesap Hareketleri - Işıklı Çınar Ltd. Şti.</b></td></tr>
    <tr><th>Tarih</th><th>Dekont No</th><th>Açıklama</th><th>Tutar (TL)</th></tr>
    <tr><td>04.08.2031</td><td>0004410</td><td>Gelen havale</td><td>54.000,00</td></tr>
    <tr><td>11.08.2031</td><td>0004411</td><td>İşyeri kirası</td><td>-27.500,00</td></tr>
    <tr><td>18.08.2031</td><td>0004412</td><td>Doğalgaz &amp; su</td><td>-1.842,75</td></tr>
    <tr><td>25.08.2031</td><td>0004413</td><td>Kırtasiye</td><td>-3.560,40</td></tr>
    <tr><td colspan="3">GENEL TOPLAM</td><td>21.096,85</td></tr>
    </table>
    <p>Bu belge bilgi amaçlıdır, resmi belge yerine geçmez.</p>
    </body></html>
  rows: 4
  sum: "21096.85"
  has: ["İşyeri kirası", "2031-08-18", "0004412"]

- name: "Finland, bank transactions with plus signs, single-quoted messages and a pending row with no date"
  file: tilitapahtumat.csv
  encoding: utf-8-sig
  crlf: true
  text: |
    Kirjauspäivä;Määrä EUROA;Laji;Saaja/Maksaja;Viite;Viesti
    ;-46,90;Katevaraus;Kahvila Höyhen;;
    22.9.2031;+1860,00;Viitemaksu;Järvenselän Puutyö Oy;00000012344;
    15.9.2031;-214,37;Sähkölasku;Revonvirta Energia Oy;00000056782;
    8.9.2031;-690,00;Tilisiirto;Kiinteistö Oy Mäntykaari;;'Vuokra, syyskuu'
    3.9.2031;+132,50;Tilisiirto;Sinivuokon Paja Oy;;'Hyvitys'
    1.9.2031;-7,95;Palvelumaksu;Tunturikaaren Pankki;;
  rows: 6
  sum: "1033.28"
  has: ["Sähkölasku", "2031-09-15", "00000012344"]

- name: "Sweden, bank export with a sep= line, daily balances and a Unicode minus"
  file: kontoutdrag.csv
  encoding: utf-8-sig
  crlf: true
  text: |
    sep=;
    Bokföringsdag;Text;Referens;Belopp;Saldo
    2031-10-13;Ingående saldo;;;20 000,00
    2031-10-13;Inbetalning Älvglänta AB;88104;12 500,00;
    2031-10-13;Hyra förråd;88105;−4 200,00;
    2031-10-13;Dagens saldo;;;28 300,00
    2031-10-14;Försäkring;88106;−1 139,50;
    2031-10-14;Frakt Snöripa AB;88107;−2 875,00;
    2031-10-14;Återbetalning;88108;625,00;
    2031-10-14;Utgående saldo;;;24 910,50
  rows: 5
  sum: "4910.50"
  has: ["Hyra förråd", "2031-10-14"]

- name: "Germany, DATEV-style booking batch with a metadata line above the header"
  file: EXTF_Buchungsstapel.csv
  encoding: cp1252
  crlf: true
  text: |
    "EXTF";700;21;"Buchungsstapel";13;20310203091500000;;"RE";"";"";99001;10001;20310101;4;20310101;20310131;"Januar"
    Umsatz (ohne Soll/Haben-Kz);WKZ Umsatz;Konto;Gegenkonto (ohne BU-Schlüssel);Belegdatum;Belegfeld 1;Buchungstext
    2380,00;"EUR";0420;70010;20310107;"ER-101";"Büromöbel"
    1190,00;"EUR";4210;70022;20310110;"ER-102";"Miete Lagerhalle Süd"
    86,53;"EUR";4930;70031;20310117;"ER-103";"Ordner ""Standard""; 20 Stück"
    1499,00;"EUR";0027;70044;20310123;"ER-104";"Software Föhnwerk GmbH"
    339,40;"EUR";4530;70050;20310130;"ER-105";"Kraftstoff"
  rows: 5
  sum: "5494.93"
  has: ["Büromöbel", "2031-01-17", "0420"]

- name: "Germany, SAP unconverted list with bars, rules, starred subtotals and trailing minus"
  file: FBL1N.txt
  encoding: cp1252
  crlf: true
  text: |
    31.03.2031          Kreditoren Einzelpostenliste          1
    ---------------------------------------------------------------------
    |  |Kreditor  |Belegnr.  |Belegdatum|     Betrag |Währg|Text        |
    |-------------------------------------------------------------------|
    |  |0000700120|1900000411|04.03.2031|   4.760,00-|EUR  |Stahlträger |
    |  |0000700120|1700000032|11.03.2031|     238,00 |EUR  |Gutschrift  |
    |* |0000700120|          |          |   4.522,00-|EUR  |            |
    |  |0000700185|1900000418|18.03.2031|   1.309,00-|EUR  |Wartung     |
    |  |0000700185|1900000425|25.03.2031|   2.534,90-|EUR  |Ersatzteile |
    |* |0000700185|          |          |   3.843,90-|EUR  |            |
    |**|          |          |          |   8.365,90-|EUR  |            |
    ---------------------------------------------------------------------
  rows: 4
  sum: "-8365.90"
  has: ["Stahlträger", "2031-03-18", "0000700120"]

- name: "France, bank statement as tab-separated text named .xls, with dated balances"
  file: releve.xls
  encoding: cp1252
  crlf: true
  text: "Compte courant\tAtelier Brume Dorée SARL\n\
    Période\tdu 01/11/2031 au 30/11/2031\n\
    \n\
    Date\tDate de valeur\tLibellé\tDébit\tCrédit\n\
    31/10/2031\t\tANCIEN SOLDE\t\t8 200,00\n\
    03/11/2031\t03/11/2031\tVIR Loyer novembre\t1 450,00\n\
    10/11/2031\t11/11/2031\tVIR reçu Château Mirlune\t\t3 960,00\n\
    17/11/2031\t17/11/2031\tPRLV Électricité du Vallon\t186,24\n\
    21/11/2031\t20/11/2031\tCB Papeterie de l'Écluse\t292,45\n\
    28/11/2031\t28/11/2031\tFrais de tenue de compte\t15,00\n\
    \t\tTOTAL DES OPÉRATIONS\t1 943,69\t3 960,00\n\
    30/11/2031\t\tNOUVEAU SOLDE\t\t10 216,31\n"
  rows: 5
  sum: "1943.69"
  has: ["PRLV Électricité du Vallon", "2031-11-17"]

- name: "Italy, card statement with padded quotes, a total and days that never pass 12"
  file: movimenti_carta.csv
  encoding: cp1252
  crlf: true
  text: |
    "Data operazione" ; "Autorizzazione" ; "Esercente" ; "Città" ; "Importo €"
    "01/04/2031" ; "004416" ; "Albergo Lunaverde" ; "Forlì" ; "1.120,00"
    "03/04/2031" ; "004417" ; "Caffè del Glicine" ; "Forlì" ; "14,80"
    "07/04/2031" ; "071203" ; "Total Ricambi Ventosa S.r.l." ; "Cantù" ; "412,50"
    "09/04/2031" ; "071980" ; "Storno Albergo Lunaverde" ; "Forlì" ; "-35,00"
    "11/04/2031" ; "090055" ; "Libreria L'Arcolaio" ; "Torino" ; "92,00"
    "" ; "" ; "Totale spese" ; "" ; "1.604,30"
  rows: 5
  sum: "1604.30"
  has: ["Caffè del Glicine", "2031-04-03", "004417"]
  date_order: "dmy"

- name: "Spain, ERP invoice list with a two-character separator and a control line"
  file: facturas.txt
  encoding: cp1252
  text: |
    Factura||Fecha||Cliente||C.P.||Base||Total
    A-0311||06/05/2031||Cerámicas Peñaluz, S.L.||08019||1.500,00||1.815,00
    A-0312||14/05/2031||Viñedos Albarrosa||01300||2.240,00||2.710,40
    A-0313||20/05/2031||Náutica "El Cormorán Azul"||07001||800,00||968,00
    R-0014||23/05/2031||Viñedos Albarrosa||01300||-150,00||-181,50
    A-0314||29/05/2031||Almacén Río Quieto||28004||1.250,00||1.512,50
    Nº de registros: 5
  rows: 5
  sum: "6824.40"
  has: ["Cerámicas Peñaluz, S.L.", "2031-05-14", "08019"]

- name: "Brazil, bank statement with previous and daily balances among the rows"
  file: extrato.csv
  encoding: cp1252
  crlf: true
  text: |
    Extrato de Conta Corrente
    Agência: 0412 Conta: 00918-3

    Data;Histórico;Documento;Valor (R$);Saldo (R$)
    13/06/2031;SALDO ANTERIOR;;;3.100,00
    16/06/2031;PIX recebido Jequitibá Azul Ltda;000730;4.250,00;
    16/06/2031;Pagamento de boleto;000731;-1.380,90;
    16/06/2031;SALDO DO DIA;;;5.969,10
    17/06/2031;Tarifa de manutenção;000732;-59,90;
    17/06/2031;Conta de água;000733;-391,60;
    17/06/2031;SALDO DO DIA;;;5.517,60

    Os saldos acima estão sujeitos a alterações, conforme lançamentos do dia.
  rows: 4
  sum: "2417.60"
  has: ["Tarifa de manutenção", "2031-06-17", "000731"]

- name: "Chile, bank cartola in whole pesos with dots for thousands and a summary below"
  file: cartola.csv
  encoding: cp1252
  crlf: true
  text: |
    Cartola histórica;Comercial Ñirre Austral SpA
    Moneda;Pesos chilenos

    Fecha;N° Documento;Descripción;Cargos;Abonos;Saldo
    02-07-2031;0007701;Transferencia de Viña Lucero Sur;;$ 2.380.000;$ 2.880.000
    08-07-2031;0007702;Arriendo bodega;$ 1.150.000;;$ 1.730.000
    15-07-2031;0007703;Pago proveedor;$ 436.790;;$ 1.293.210
    22-07-2031;0007704;Depósito en efectivo;;$ 90.000;$ 1.383.210
    31-07-2031;0007705;Comisión mantención;$ 12.490;;$ 1.370.720

    Total cargos;$ 1.599.280
    Total abonos;$ 2.470.000
    Saldo final;$ 1.370.720
  rows: 5
  sum: "1599280"
  has: ["Comisión mantención", "2031-07-15", "0007702"]

- name: "India, Tally-style ledger with lakh grouping and Dr/Cr balances"
  file: ledger.csv
  crlf: true
  text: |
    Monsoon Kite Traders LLP
    Ledger: Current Account
    1-Apr-2031 to 30-Apr-2031
    Date,Particulars,Vch Type,Vch No.,Debit,Credit,Balance
    1-Apr-2031,Opening Balance,,,,,"2,00,000.00 Dr"
    4-Apr-2031,Saffron Heron Textiles Pvt Ltd,Receipt,0041,"12,45,000.00",,"14,45,000.00 Dr"
    9-Apr-2031,Godown Rent,Payment,0107,,"85,000.00","13,60,000.00 Dr"
    15-Apr-2031,Teal Banyan Exports,Receipt,0042,"3,10,250.50",,"16,70,250.50 Dr"
    22-Apr-2031,Copper Lotus Mills,Payment,0108,,"17,20,000.00","49,749.50 Cr"
    29-Apr-2031,Cash,Contra,0009,"37,500.00",,"12,249.50 Cr"
    ,Current Total,,,"15,92,750.50","18,05,000.00",
    ,Closing Balance,,,,,"12,249.50 Cr"
  rows: 5
  sum: "1592750.50"
  has: ["Saffron Heron Textiles Pvt Ltd", "2031-04-15", "0042"]

- name: "Israel, card charges with bare quotes inside Hebrew abbreviations and a total"
  file: ashrai.csv
  encoding: cp1255
  crlf: true
  text: |
    פירוט עסקאות לחודש אוגוסט 2031

    תאריך עסקה,שם בית העסק,כרטיס,סכום חיוב,הערות
    03/08/2031,דפוס רימון הכסף בע"מ,0417,"1,340.00",
    14/08/2031,קפה ענן כחול,0417,86.50,
    18/08/2031,תחנת דלק אופק הערבה,0952,412.90,
    21/08/2031,דפוס רימון הכסף בע"מ,0417,-120.00,זיכוי
    27/08/2031,תקשורת גל סגול,0952,406.90,הוראת קבע
    סה"כ לחיוב,,,"2,126.30",
  rows: 5
  sum: "2126.30"
  has: ["קפה ענן כחול", "2031-08-14", "0417"]

- name: "China, payment processor statement with hash remarks and tab-padded ids"
  file: zhangwu_mingxi.csv
  encoding: gbk
  crlf: true
  text: "#账务明细查询\n\
    #起始日期：[2031年09月15日 00:00:00]   终止日期：[2031年09月18日 00:00:00]\n\
    #----------------------账务明细列表----------------------\n\
    账务流水号,发生时间,对方名称,收入金额（+元）,支出金额（-元）,业务类型\n\
    00310915000101\t,2031-09-15 09:12:44,云杉小筑商贸有限公司\t,1288.00,0.00,在线支付\n\
    00310915000102\t,2031-09-15 09:12:45,平台服务费\t,0.00,-7.73,收费\n\
    00310916000103\t,2031-09-16 14:03:10,青鹭湾茶业\t,459.30,0.00,在线支付\n\
    00310917000104\t,2031-09-17 11:40:02,星槎文具行\t,1820.00,0.00,在线支付\n\
    00310917000105\t,2031-09-17 18:25:37,青鹭湾茶业\t,0.00,-59.30,交易退款\n\
    #--------------------账务明细列表结束--------------------\n\
    #支出合计：2笔，共-67.03元\n\
    #收入合计：3笔，共3567.30元\n\
    #导出时间：[2031年09月18日 08:30:11]\n"
  rows: 5
  sum: "3567.30"
  has: ["云杉小筑商贸有限公司", "2031-09-16", "00310916000103"]

- name: "Taiwan, bank deposit details with formula-wrapped codes, a total and a note"
  file: cunkuan_mingxi.csv
  encoding: big5
  crlf: true
  text: |
    活期存款交易明細
    戶名：藍鵲山嵐有限公司

    交易日期,分行代號,摘要,支出,存入,餘額
    2031/10/01,="0081",貨款匯入,,"126,000","226,000"
    2031/10/06,="0081",辦公室租金,"38,000",,"188,000"
    2031/10/15,="0235",電費,"5,780",,"182,220"
    2031/10/20,="0081",跨行手續費,15,,"182,205"
    2031/10/28,="0235",現金存入,,"9,500","191,705"
    合計,,,"43,795","135,500",
    註：本明細僅供參考，實際金額以本行紀錄為準。
  rows: 5
  sum: "43795"
  has: ["辦公室租金", "2031-10-15", "0081"]
  decimal_mark: "."

- name: "Japan, corporate card statement with kanji dates, a subtotal per card and half-width kana"
  file: meisai.csv
  encoding: cp932
  crlf: true
  text: |
    ご利用明細,株式会社ほたる灯工房,,,
    ご利用日,カード番号下4桁,ご利用店名,支払区分,ご利用金額
    2031年11月4日,0318,月見坂文具店,1回払い,"4,620"
    2031年11月14日,0318,ｿﾗﾏﾒｺｳｿｸﾊﾞｽ,1回払い,"13,800"
    2031年11月18日,0318,月見坂文具店,返品,"-1,100"
    ,,小計,,"17,320"
    2031年11月20日,0774,ホテル霧の音,1回払い,"35,200"
    2031年11月27日,0774,㈱青竹通信,1回払い,"8,820"
    ,,小計,,"44,020"
    ,,ご請求合計,,"61,340"
  rows: 5
  sum: "61340"
  has: ["月見坂文具店", "2031-11-14", "0318"]
  decimal_mark: "."

- name: "Korea, bank transactions with a header of two rows and a total"
  file: georae.csv
  encoding: cp949
  crlf: true
  text: |
    거래내역조회,,,,,
    조회기간: 2031.12.01 ~ 2031.12.31,,,,,
    거래일자,거래점,내용,거래금액,,잔액
    ,,,출금,입금,
    2031.12.02,0273,(주)달무리상사,0,"3,300,000","4,300,000"
    2031.12.09,0273,사무실 임차료,"1,650,000",0,"2,650,000"
    2031.12.15,0019,솔바람물산,0,"1,215,000","3,865,000"
    2031.12.22,0273,전기요금,"184,320",0,"3,680,680"
    2031.12.30,0019,이체수수료,500,0,"3,680,180"
    합계,,,"1,834,820","4,515,000",
  rows: 5
  sum: "4515000"
  has: ["(주)달무리상사", "2031-12-15", "0273"]

- name: "Thailand, bank statement with a brought-forward balance and a total"
  file: statement_th.csv
  encoding: cp874
  crlf: true
  text: |
    รายการเดินบัญชี บริษัท เมฆครามการค้า จำกัด
    วันที่,รายการ,สาขา,ถอนเงิน,ฝากเงิน,ยอดคงเหลือ
    01/01/2031,ยอดยกมา,,,,"50,000.00"
    06/01/2031,รับโอนเงิน,0056,,"32,100.00","82,100.00"
    13/01/2031,ค่าเช่าสำนักงาน,0056,"18,000.00",,"64,100.00"
    20/01/2031,ค่าไฟฟ้า,0310,"2,860.75",,"61,239.25"
    27/01/2031,ฝากเงินสด,0056,,"7,500.00","68,739.25"
    31/01/2031,ค่าธรรมเนียม,0310,25.00,,"68,714.25"
    ,รวมทั้งสิ้น,,"20,885.75","39,600.00",
  rows: 5
  sum: "20885.75"
  has: ["ค่าเช่าสำนักงาน", "2031-01-20", "0056"]

- name: "UK, payment processor activity with zone names, ending in a payout equal to the sum above"
  file: balance_activity.csv
  text: "Date,Time,Time zone,Type,Name,Reference,Amount\n\
    27/03/2031,09:14:02,GMT,Payment,Café Thistlewick,000911,£120.00\n\
    28/03/2031,16:40:55,GMT,Payment,\"Kettle, Quill & Co\",000912,£75.50\n\
    31/03/2031,10:05:31,BST,Payment,Total Pebble Fitness Ltd,000913,£180.00\n\
    31/03/2031,23:00:00,BST,Payout,Business current account,000914,£375.50"
  rows: 4
  sum: "751.00"
  has: ["Café Thistlewick", "2031-03-28", "000914"]

- name: "US, broker history with brackets for negatives, a pending row and disclaimers with commas"
  file: brokerage_history.csv
  encoding: utf-8-sig
  crlf: true
  text: |
    "Transactions for account XXXX-0412 as of 02/28/2031 06:15 PM ET"

    Run Date,Action,Symbol,CUSIP,Description,Quantity,Price,Amount
    ,Pending Buy,ZZHB,00888Y207,HOLLOW BIRCH FUND,10,$25.10,($251.00)
    02/25/2031,Sell,ZZQM,00999X104,QUARTZ MEADOW CORP,-20,$88.25,"$1,765.00"
    02/18/2031,Dividend,ZZHB,00888Y207,HOLLOW BIRCH FUND,,,$42.37
    02/10/2031,Fee,,,"WIRE FEE, DOMESTIC",,,($15.00)
    02/03/2031,Buy,ZZQM,00999X104,QUARTZ MEADOW CORP,40,$87.50,"($3,500.00)"

    "This information is provided for your records only, is not tax advice, and may change."
    Brokerage services by Lantern Gull Securities LLC, a registered broker, all rights reserved.
    Date downloaded 02/28/2031 6:15 pm
  rows: 5
  sum: "-1958.63"
  has: ["QUARTZ MEADOW CORP", "2031-02-18", "00999X104"]

- name: "Australia, marketplace orders with single quotes, backslash escapes and AEDT/AEST"
  file: orders.csv
  text: |
    'order_id','order_date','order_time','item','postcode','amount_aud'
    'AU-5101','02/04/2031','09:15 AEDT','Surfer\'s wax, 6 pack','0810','34.95'
    'AU-5102','04/04/2031','17:42 AEDT','Monitor 27" with arm','2000','1,249.00'
    'AU-5103','14/04/2031','08:03 AEST','Crème brûlée torch','3056','58.50'
    'AU-5104','19/04/2031','12:30 AEST','Kids\' camp chair','0870','-45.00'
    'AU-5105','28/04/2031','20:11 AEST','Swag, double','4870','344.90'
  rows: 5
  sum: "1642.35"
  has: ["Surfer's wax, 6 pack", "2031-04-14", "0810"]

- name: "South Africa, bank statement with CR/DR amounts and YYYYMMDD, UTF-16 without BOM"
  file: statement_za.csv
  encoding: utf-16-le
  crlf: true
  text: |
    Account,Blue Aloe Freight (Pty) Ltd
    Statement number,118

    Date,Reference,Description,Amount,Balance
    20310501,,Balance brought forward,,"4,000.00 CR"
    20310505,000203,Karoo Môrester Boerdery,"18,400.00 CR","22,400.00 CR"
    20310512,000204,Diesel depot,"7,215.85 DR","15,184.15 CR"
    20310516,000205,Debit order insurance,"2,860.00 DR","12,324.15 CR"
    20310530,000206,Monthly account fee,110.00 DR,"12,214.15 CR"
    20310531,,Balance carried forward,,"12,214.15 CR"
    *** End of statement ***
  rows: 4
  sum: "8214.15"
  has: ["Karoo Môrester Boerdery", "2031-05-16", "000205"]

- name: "Netherlands, payment processor settlement as JSON with several arrays"
  file: settlement.json
  text: |
    {
      "merchant": "Tulpenwolk B.V.",
      "currencies": ["EUR"],
      "warnings": [],
      "links": [{"rel": "self", "href": "/settlements/118"}],
      "transactions": [
        {"reference": "000871", "date": "2031-06-16", "type": "payment", "customer": "Fietsen Zilvermolen", "amount": "849.00"},
        {"reference": "000872", "date": "2031-06-18", "type": "payment", "customer": "IJssalon De Reigerbrug, café", "amount": "112.40"},
        {"reference": "000873", "date": "2031-06-19", "type": "refund", "customer": "Fietsen Zilvermolen", "amount": "-49.00"},
        {"reference": "000874", "date": "2031-06-23", "type": "payment", "customer": null, "amount": "35.25"},
        {"reference": "000875", "date": "2031-06-25", "type": "payment", "customer": "Kaashuis Duinlicht", "amount": "320.00"}
      ],
      "count": 5,
      "total": "1267.65"
    }
  rows: 5
  sum: "1267.65"
  has: ["IJssalon De Reigerbrug, café", "2031-06-18", "000872"]

- name: "Switzerland, account statement with apostrophes for thousands, short rows and a generated-by line"
  file: kontoauszug_ch.csv
  encoding: cp1252
  crlf: true
  text: |
    Kontoauszug;Gletscherfink Uhrenteile AG

    Datum;Beleg;Buchungstext;Betrag CHF;Bemerkung
    04.11.2031;000336;Gutschrift Seeglanz Optik GmbH;14'250.00;Rechnung 882
    11.11.2031;000337;Büromiete Zürich;-3'400.00
    18.11.2031;000338;Material;-1'876.45;Teillieferung
    21.11.2031;000339;Rückvergütung;425.00
    25.11.2031;000340;Porto;-7.00
    28.11.2031;000341;Kontoführung;-5.00

    Erstellt am 01.12.2031 durch E-Banking, Angaben ohne Gewähr
  rows: 6
  sum: "9386.55"
  has: ["Büromiete Zürich", "2031-11-18", "000338"]

- name: "US, QuickBooks-style workbook of sales by customer with group headings and subtotals"
  file: sales_by_customer.xlsx
  sheets:
    "Sales Detail":
      - ["Amber Finch Landscaping LLC"]
      - ["Sales by Customer Detail"]
      - ["March 2031"]
      - []
      - [null, "Date", "Transaction Type", "Num", "Memo", "Amount"]
      - ["Cobalt Prairie Inn"]
      - [null, 2031-03-04, "Invoice", "01041", "Spring cleanup", 1250.00]
      - [null, 2031-03-14, "Invoice", "01042", "Piñon planters", 860.50]
      - ["Total for Cobalt Prairie Inn", null, null, null, null, 2110.50]
      - ["Willow Anvil Brewing"]
      - [null, 2031-03-18, "Invoice", "01043", "Patio paving", 3100.00]
      - [null, 2031-03-21, "Credit Memo", "01044", "Returned stone", -220.00]
      - [null, 2031-03-28, "Invoice", "01045", "Irrigation repair", 295.25]
      - ["Total for Willow Anvil Brewing", null, null, null, null, 3175.25]
      - ["TOTAL", null, null, null, null, 5285.75]
      - []
      - ["Accrual basis Tuesday, April 1, 2031 09:12 AM GMT-07:00"]
  formats:
    "Sales Detail!F9": "\"$\"#,##0.00"
    "Sales Detail!F14": "\"$\"#,##0.00"
    "Sales Detail!F15": "\"$\"#,##0.00"
  merged: ["Sales Detail!A1:F1", "Sales Detail!A2:F2", "Sales Detail!A3:F3", "Sales Detail!A17:F17"]
  rows: 5
  sum: "5285.75"
  has: ["Piñon planters", "2031-03-14", "01042"]

- name: "Belgium, Odoo-style workbook of supplier bills with a cover sheet and zero-padded codes"
  file: factures_fournisseurs.xlsx
  sheets:
    "Couverture":
      - ["Journal des achats"]
      - []
      - ["Société", "Lueur des Fagnes SRL"]
      - ["Période", "Mai 2031"]
      - ["Généré par", "Service comptabilité"]
    "Factures":
      - ["Code fournisseur", "Numéro", "Fournisseur", "Date de facturation", "Hors taxes", "Total"]
      - [42, "FACT/2031/0081", "Brasserie du Héron Gris", 2031-05-05, 400.00, 484.00]
      - [107, "FACT/2031/0082", "Imprimerie Plume d'Orage", 2031-05-15, 1299.00, 1571.79]
      - [9, "FACT/2031/0083", "Transports Sillon Bleu", 2031-05-20, 2100.00, 2541.00]
      - [107, "AV/2031/0006", "Imprimerie Plume d'Orage", 2031-05-22, -200.00, -242.00]
      - [315, "FACT/2031/0084", "Assurances Clairdune", 2031-05-30, 114.00, 114.00]
      - [null, null, "Total général", null, 3713.00, 4468.79]
  formats:
    "Factures!A2": "00000"
    "Factures!A3": "00000"
    "Factures!A4": "00000"
    "Factures!A5": "00000"
    "Factures!A6": "00000"
    "Factures!F2": "#,##0.00 \"€\""
    "Factures!F3": "#,##0.00 \"€\""
    "Factures!F4": "#,##0.00 \"€\""
    "Factures!F5": "#,##0.00 \"€\""
    "Factures!F6": "#,##0.00 \"€\""
    "Factures!F7": "#,##0.00 \"€\""
  merged: ["Couverture!A1:B1"]
  rows: 5
  sum: "4468.79"
  has: ["Brasserie du Héron Gris", "2031-05-15", "00042"]

- name: "Kazakhstan, 1C workbook with a merged header of two rows and signature lines"
  file: reestr_platezhey.xlsx
  sheets:
    "Лист_1":
      - ["Реестр платежей за июль 2031 г."]
      - ["Организация: ТОО «Янтарный Ковыль»"]
      - []
      - ["Документ", null, "Контрагент", "Сумма, тенге", null]
      - ["Дата", "Номер", null, "Поступление", "Списание"]
      - [2031-07-02, "00000212", "ТОО «Степной Маяк»", 1450000.00, null]
      - [2031-07-09, "00000213", "АО «Горный Парус»", null, 380000.00]
      - [2031-07-16, "00000214", "ТОО «Синий Бархан»", 512300.40, null]
      - [2031-07-23, "00000215", "ТОО «Тёплый Склад»", null, 96450.00]
      - [2031-07-30, "00000216", "ТОО «Степной Маяк»", 113200.00, null]
      - ["Итого", null, null, 2075500.40, 476450.00]
      - []
      - ["Главный бухгалтер", null, "_______________"]
  formats:
    "Лист_1!D6": "#,##0.00"
    "Лист_1!D8": "#,##0.00"
    "Лист_1!D10": "#,##0.00"
    "Лист_1!D11": "#,##0.00"
  merged: ["Лист_1!A1:E1", "Лист_1!A4:B4", "Лист_1!C4:C5", "Лист_1!D4:E4", "Лист_1!A11:C11"]
  rows: 5
  sum: "2075500.40"
  has: ["ТОО «Степной Маяк»", "2031-07-16", "00000214"]

- name: "Japan, expense workbook with departments merged downwards and subtotals"
  file: keihi.xlsx
  sheets:
    "経費明細":
      - ["部門別経費明細表"]
      - [null, null, null, null, "（単位：円）"]
      - ["部門", "日付", "科目コード", "摘要", "金額"]
      - ["営業部", 2031-08-05, 722, "出張旅費", 28400]
      - [null, 2031-08-19, 731, "展示会出展料", 88000]
      - [null, 2031-08-22, 722, "タクシー代", 3260]
      - ["営業部 計", null, null, null, 119660]
      - ["総務部", 2031-08-08, 745, "事務用品", 12320]
      - [null, 2031-08-27, 751, "通信費", 20500]
      - ["総務部 計", null, null, null, 32820]
      - ["総合計", null, null, null, 152480]
  formats:
    "経費明細!C4": "0000"
    "経費明細!C5": "0000"
    "経費明細!C6": "0000"
    "経費明細!C8": "0000"
    "経費明細!C9": "0000"
    "経費明細!B4": "yyyy\"年\"m\"月\"d\"日\""
    "経費明細!B5": "yyyy\"年\"m\"月\"d\"日\""
    "経費明細!B6": "yyyy\"年\"m\"月\"d\"日\""
    "経費明細!B8": "yyyy\"年\"m\"月\"d\"日\""
    "経費明細!B9": "yyyy\"年\"m\"月\"d\"日\""
  merged: ["経費明細!A1:E1", "経費明細!A4:A6", "経費明細!A8:A9", "経費明細!A7:D7", "経費明細!A10:D10", "経費明細!A11:D11"]
  rows: 5
  sum: "152480"
  has: ["展示会出展料", "2031-08-19", "0731"]

- name: "Mexico, marketplace sales workbook with a cover sheet, a percent format and a closing remark"
  file: ventas.xlsx
  sheets:
    "Portada":
      - ["Reporte de ventas"]
      - ["Vendedor: Colibrí de Barro S.A. de C.V."]
      - ["Importes en pesos mexicanos, IVA incluido."]
    "Ventas":
      - ["Ventas del 1 al 30 de septiembre de 2031"]
      - []
      - ["Pedido", "Fecha", "Artículo", "Código postal", "Comisión", "Importe"]
      - ["V-20411", 2031-09-02, "Juego de tazas", 6700, 0.135, 649.00]
      - ["V-20418", 2031-09-09, "Tapete tejido", 44100, 0.15, 2890.00]
      - ["V-20426", 2031-09-17, "Lámpara de latón", 3100, 0.15, 3275.50]
      - ["V-20411-D", 2031-09-19, "Devolución juego de tazas", 6700, 0.135, -649.00]
      - ["V-20440", 2031-09-24, "Maceta grande", 64000, 0.135, 798.90]
      - ["V-20452", 2031-09-29, "Jarrón", 1000, 0.135, 420.00]
      - [null, null, null, null, null, 7384.40]
      - []
      - ["Este reporte es informativo, no es un comprobante fiscal."]
  formats:
    "Ventas!D4": "00000"
    "Ventas!D5": "00000"
    "Ventas!D6": "00000"
    "Ventas!D7": "00000"
    "Ventas!D8": "00000"
    "Ventas!D9": "00000"
    "Ventas!E4": "0.0%"
    "Ventas!E5": "0.0%"
    "Ventas!E6": "0.0%"
    "Ventas!E7": "0.0%"
    "Ventas!E8": "0.0%"
    "Ventas!E9": "0.0%"
    "Ventas!F7": "\"$\"#,##0.00;[Red](\"$\"#,##0.00)"
    "Ventas!F10": "\"$\"#,##0.00;[Red](\"$\"#,##0.00)"
  merged: ["Ventas!A1:F1"]
  rows: 6
  sum: "7384.40"
  has: ["Lámpara de latón", "2031-09-17", "06700"]

- name: "Vietnam, bank workbook with a bilingual header, opening and closing balances and an empty sheet"
  file: sao_ke.xlsx
  sheets:
    "Sao kê":
      - ["SAO KÊ TÀI KHOẢN / ACCOUNT STATEMENT"]
      - ["Tên tài khoản", "Công ty TNHH Sen Mây Biếc"]
      - ["Loại tiền", "VND"]
      - []
      - ["Ngày\nDate", "Số CT\nRef", "Diễn giải\nDetails", "Ghi nợ\nDebit", "Ghi có\nCredit", "Số dư\nBalance"]
      - [null, null, "Số dư đầu kỳ", null, null, 30000000]
      - [2031-10-03, "000561", "Thu tiền bán hàng", null, 45500000, 75500000]
      - [2031-10-08, "000562", "Tiền thuê văn phòng", 18000000, null, 57500000]
      - [2031-10-14, "000563", "Tiền điện tháng 9", 3142000, null, 54358000]
      - [2031-10-31, "000564", "Phí quản lý tài khoản", 55000, null, 54303000]
      - [null, null, "Cộng phát sinh", 21197000, 45500000, null]
      - [null, null, "Số dư cuối kỳ", null, null, 54303000]
    "Sheet2":
      - []
  formats:
    "Sao kê!A7": "dd/mm/yyyy"
    "Sao kê!A8": "dd/mm/yyyy"
    "Sao kê!A9": "dd/mm/yyyy"
    "Sao kê!A10": "dd/mm/yyyy"
    "Sao kê!D8": "#,##0"
    "Sao kê!D9": "#,##0"
    "Sao kê!D10": "#,##0"
    "Sao kê!D11": "#,##0"
  merged: ["Sao kê!A1:F1"]
  rows: 4
  sum: "21197000"
  has: ["Tiền thuê văn phòng", "2031-10-14", "000562"]

- name: "Austria, bank export cut short inside a quoted cell"
  file: umsaetze.csv
  encoding: cp1252
  crlf: true
  text: "\"Buchungstag\";\"Auftraggeber/Empfänger\";\"Verwendungszweck\";\"Betrag\";\"Währung\"\n\
    \"03.02.2031\";\"Almröserl Handels GmbH\";\"Rechnung 211\";\"1.840,00\";\"EUR\"\n\
    \"10.02.2031\";\"Hausverwaltung Föhrenblick\";\"Miete Februar\";\"-1.120,00\";\"EUR\"\n\
    \"14.02.2031\";\"Tauernfunke Strom\";\"Teilbetrag\";\"-164,00\";\"EUR\"\n\
    \"20.02.2031\";\"Bäckerei Mohnwiese\";\"Rechnung 214\";\"392,70\";\"EUR\"\n\
    \"25.02.2031\";\"Spedition Gamsweg\";\"Fracht Lieferung Fe"
  refused: "cut short inside a quoted cell of the last row"

- name: "Russia, error notice saved in place of a bank statement"
  file: vypiska_0331.csv
  encoding: cp1251
  crlf: true
  text: |
    Ошибка формирования выписки
    Время сеанса истекло, войдите в систему повторно.
    Если ошибка повторяется, обратитесь в службу поддержки.
    Код ошибки: 4012
  refused: "an error notice, not a table"

- name: "Canada, card processor batch whose row count disagrees"
  file: batch_0412.csv
  crlf: true
  text: |
    Date,Terminal,Auth code,Card type,Amount
    2031-04-14,00731,048812,Credit,84.20
    2031-04-14,00731,048955,Debit,19.75
    2031-04-15,00732,051003,Credit,240.00
    2031-04-15,00731,051377,Debit,62.10
    2031-04-16,00732,053920,Credit,133.45
    Total records: 8
  refused: "the last line says 8 records but there are 5"

- name: "Portugal, bank movements in which one row has another separator"
  file: movimentos.csv
  encoding: cp1252
  crlf: true
  text: "Data;Descrição;Documento;Montante;Saldo\n\
    05-05-2031;Transferência Maré Lilás Lda;00311;1.500,00;3.500,00\n\
    12-05-2031;Renda do armazém;00312;-720,00;2.780,00\n\
    16-05-2031\tÁgua e saneamento\t00313\t-48,35\t2.731,65\n\
    21-05-2031;Combustível;00314;-91,20;2.640,45\n\
    27-05-2031;Depósito;00315;400,00;3.040,45\n\
    30-05-2031;Comissão de manutenção;00316;-7,80;3.032,65\n"
  refused: "one data row is separated by tabs, the rest by semicolons"

- name: "Indonesia, marketplace income report that breaks off with an error notice"
  file: laporan_penghasilan.csv
  text: |
    No. Pesanan,Tanggal,Produk,Jumlah,Penghasilan (Rp)
    ID-70011,2031-06-13,Kopi bubuk 250 g,2,118000
    ID-70012,2031-06-14,Tas anyaman,1,245000
    ID-70013,2031-06-16,Teh melati,4,96000
    ID-70014,2031-06-17,Kain batik,1,410000
    Terjadi kesalahan (ERROR 504): waktu permintaan habis. Data tidak lengkap. Silakan unduh ulang laporan.
  refused: "the export stopped part-way with an error notice"
